"""SQLAlchemy on aiosqlite, unmodified. A sale that takes two commits can be cut in half."""

import asyncio

from sqlalchemy import func, select, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

import dsim

STOCK = 4


class Base(DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"
    name: Mapped[str] = mapped_column(primary_key=True)
    left: Mapped[int]


class Order(Base):
    __tablename__ = "orders"
    number: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str]


async def buy_all(sessions, customer, atomic):
    while True:
        async with sessions() as session:
            taken = await session.execute(
                update(Item).where(Item.left > 0).values(left=Item.left - 1)
            )
            if not taken.rowcount:
                return
            if not atomic:
                await session.commit()
            session.add(Order(customer=customer))
            await session.commit()


async def shop(atomic):
    engine = create_async_engine("sqlite+aiosqlite:///shop.db")
    sessions = async_sessionmaker(engine)
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
        await connection.execute(
            insert(Item).values(name="tea", left=STOCK).on_conflict_do_nothing()
        )
    await asyncio.gather(*(buy_all(sessions, name, atomic) for name in ("ann", "bob")))
    async with sessions() as session:
        orders = await session.scalar(select(func.count()).select_from(Order))
    await engine.dispose()
    assert orders == STOCK, f"{STOCK} items are gone, and there are {orders} orders"


@dsim.scenario
def orders(sim, atomic: bool = False):
    network = dsim.Network(sim)
    network.host("shop", lambda host: shop(atomic))
    network.swarm(until=60 * dsim.MS, kinds=["crash"])
