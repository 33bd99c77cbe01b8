from train.bench.cli import app

app()
