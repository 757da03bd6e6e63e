"""An aiokafka consumer that knows nothing of Weir. It prints each record's value, and its warnings.

Usage: aio_consumer.py BOOTSTRAP TOPIC GROUP
"""

import asyncio
import logging
import sys

from aiokafka import AIOKafkaConsumer  # type: ignore[import-untyped]


async def main(bootstrap: str, topic: str, group: str) -> None:
    logging.basicConfig(level=logging.WARNING)
    async with AIOKafkaConsumer(
        topic, bootstrap_servers=bootstrap, group_id=group, auto_offset_reset="earliest"
    ) as consumer:
        async for record in consumer:
            print(record.value.decode(), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
