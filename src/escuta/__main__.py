from escuta.cli import main

main()
