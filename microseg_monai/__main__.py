from microseg_monai.cli import main

main()
