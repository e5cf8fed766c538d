"""librdkafka, logging in as `test_security.py` describes."""

import sys
import time
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def main(address: str, topic: str, protocol: str, mechanism: str, folder: Path) -> None:
    settings: dict[str, Any] = {
        "bootstrap.servers": address,
        "security.protocol": protocol,
        "ssl.ca.location": str(folder / "ca.pem"),
    }
    if not mechanism:
        settings["ssl.certificate.location"] = str(folder / "alice.pem")
        settings["ssl.key.location"] = str(folder / "alice.key")
    elif mechanism == "OAUTHBEARER":
        token = (folder / "token").read_text()
        settings |= {"sasl.mechanism": mechanism, "oauth_cb": lambda _: (token, time.time() + 600)}
    else:
        password = (folder / "password").read_text()
        settings |= {
            "sasl.mechanism": mechanism,
            "sasl.username": "alice",
            "sasl.password": password,
        }

    producer = Producer(settings | {"enable.idempotence": True})
    for value, pause in (("before", 2.2), ("after", 0)):
        producer.produce(topic, value, on_delivery=raise_if_failed)
        producer.flush()
        time.sleep(pause)

    consumer = Consumer(settings | {"group.id": topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    values: list[bytes] = []
    while len(values) < 2:
        if (message := consumer.poll(0.1)) is not None:
            raise_if_failed(message.error(), message)
            values.append(message.value() or b"")
    consumer.close()
    print(b"\n".join(values).decode())


def raise_if_failed(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], sys.argv[4], Path(sys.argv[5]))
