import asyncio
from concurrent.futures import ThreadPoolExecutor, as_completed


async def after(delay, value):
    await asyncio.sleep(delay)
    return value


async def main():
    print(await asyncio.gather(after(0.02, "slow"), after(0, "quick")))
    try:
        await asyncio.wait_for(after(60, None), 0.01)
    except TimeoutError:
        print("timed out")
    queue = asyncio.Queue()
    async with asyncio.TaskGroup() as group:
        taken = group.create_task(queue.get())
        group.create_task(queue.put("item"))
    print(taken.result(), await asyncio.to_thread(sum, [1, 2]))


asyncio.run(main())
with ThreadPoolExecutor(max_workers=4) as pool:
    print(list(pool.map(pow, [2, 3], [5, 2])))
    futures = [pool.submit(divmod, 7, n) for n in (2, 0)]
    print(sorted(repr(f.exception() or f.result())[:17] for f in as_completed(futures)))
