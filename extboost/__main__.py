from extboost.cli.main import main

main()
