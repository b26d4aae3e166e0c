from clubhaul_cli.main import main

main()
