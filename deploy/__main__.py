"""The entry point of the packaged application."""

from microseg_monai.deploy.__main__ import main

main()
