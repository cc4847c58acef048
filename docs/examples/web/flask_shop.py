"""The same service on Flask: python -m flask --app flask_shop run"""

import seats
from flask import Flask

app = Flask(__name__)


@app.post("/orders/<order>")
def buy(order):
    return {"seat": seats.sell(order)}
