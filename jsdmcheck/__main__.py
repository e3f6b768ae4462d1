from jsdmcheck.cli import main

main()
