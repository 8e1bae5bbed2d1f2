"""The code that runs in the user's interpreter, beside their harness.

It uses the standard library only, imports nothing from sgpo, and runs on Python 3.9.
"""
