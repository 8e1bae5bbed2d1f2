"""Pull requests and their comments, on GitHub and Gitea."""
