from closure.app.cli import main

main()
