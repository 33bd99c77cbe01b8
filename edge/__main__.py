from edge.cli.main import app

app()
