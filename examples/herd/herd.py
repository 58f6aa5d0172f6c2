"""A secondary engine: it takes over the sandbox's critters near the origin, and runs them round in a ring.

pip install grpcio grpcio-tools
python examples/herd/herd.py ADDRESS    # the "Engines" address that `pvw dev --shadows 1` prints
"""

import json
import math
import queue
import sys
from pathlib import Path
from typing import Any

import grpc

RING_METRES = 10.0
METRES_PER_SECOND = 6.0
REGION_METRES = 200.0

sys.path.append(str(Path(__file__).resolve().parents[2] / "proto"))
messages, services = grpc.protos_and_services("pvw/v1/engine.proto")


def step(x: float, z: float, metres: float) -> tuple[float, float]:
    """Toward a point a little further round the ring."""
    angle = math.atan2(z, x) + 0.2
    to_x, to_z = RING_METRES * math.cos(angle) - x, RING_METRES * math.sin(angle) - z
    share = metres / math.hypot(to_x, to_z)
    return x + to_x * share, z + to_z * share


def herd(critter: Any, seconds: float) -> Any:
    """Also gives it a waypoint away from the ring, for when the sim has it again."""
    here = critter.pose.position
    x, z = step(here.x, here.z, METRES_PER_SECOND * seconds)
    return messages.Write(
        entity=critter.entity,
        pose={"position": {"x": x, "y": here.y, "z": z}},
        components={"wander": json.dumps({"to": [x * 4, z * 4]})},
    )


def run(address: str) -> None:
    lease = messages.Lease(
        min=dict.fromkeys("xyz", -REGION_METRES),
        max=dict.fromkeys("xyz", REGION_METRES),
        kinds=["critter"],
        components=["wander"],
        pose=True,
    )
    requests: queue.Queue[Any] = queue.Queue()
    requests.put(messages.RunRequest(lease=lease))

    def next_request() -> Any:
        """An empty one keeps the lease while no tick comes, as during a failover."""
        try:
            return requests.get(timeout=1)
        except queue.Empty:
            return messages.RunRequest()

    with grpc.insecure_channel(address) as channel:
        for tick in services.EnginesStub(channel).Run(iter(next_request, None)):
            for refusal in tick.refusals:
                print(refusal, file=sys.stderr)
            writes = [herd(each, tick.tick_seconds) for each in tick.subjects if each.held]
            requests.put(messages.RunRequest(writes=writes))


if __name__ == "__main__":
    try:
        run(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:7404")
    except grpc.RpcError as error:
        sys.exit(f"error: {error.details()}")
    except KeyboardInterrupt:
        pass
