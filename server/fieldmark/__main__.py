from fieldmark.cli.main import main

main(prog_name="fieldmark")
