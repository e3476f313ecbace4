from jsondrop.cli.main import main

main()
