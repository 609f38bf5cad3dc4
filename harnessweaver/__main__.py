from harnessweaver.cli.main import main

main()
