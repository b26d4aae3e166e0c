"""Custom resources that say whether they are ready."""

import asyncio

from clubhaul.kube import Ref


def with_conditions(crd):
    for version in crd["versions"]:
        status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version["schema"]["openAPIV3Schema"]["properties"]["status"] = status


def say_ready(stack, obj, ready):
    condition = {"type": "Ready", "status": str(ready), "reason": "Checked"}
    stack.run(stack.kube.patch(Ref.of(obj), {"status": {"conditions": [condition]}}, subresource="status"))


def create_many(stack, obj, count, status=None):
    async def create(numbers):
        for number in numbers:
            made = await stack.kube.create(obj | {"metadata": obj["metadata"] | {"name": f"n{number:04}"}})
            if status:
                await stack.kube.patch(Ref.of(made), {"status": status}, subresource="status")

    async def in_parts():
        await asyncio.gather(*(create(range(start, count, 8)) for start in range(8)))

    stack.run(in_parts())
