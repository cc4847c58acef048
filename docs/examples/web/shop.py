"""A FastAPI service that knows nothing of dsim: python -m uvicorn shop:app"""

import seats
from fastapi import FastAPI

app = FastAPI()


@app.post("/orders/{order}")
def buy(order: str):
    return {"seat": seats.sell(order)}
