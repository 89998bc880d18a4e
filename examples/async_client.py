"""Several runs at once from asyncio: python examples/async_client.py"""

import asyncio

from redraft import AsyncClient, Result


async def announce(client: AsyncClient, product: str) -> Result:
    run = await client.submit(f"Announce our new {product}", recipe="tweet")
    return await run.result(timeout=600)


async def main() -> None:
    products = ["kettle", "toaster", "blender"]
    async with AsyncClient() as client:
        results = await asyncio.gather(*(announce(client, product) for product in products))
    for product, result in zip(products, results, strict=True):
        print(f"{product}: {result.status}: {result.output or result.error}")


asyncio.run(main())
