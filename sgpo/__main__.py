from sgpo.cli import main

main()
