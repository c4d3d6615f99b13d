"""The box rules in a project of their own: raise an alarm when a forklift meets a worker.

A tracker gives each object a box and a vector of features. A network learns what the objects are from the alarms
alone. It trains on frames with three objects, and is tested on frames with eight.
"""

import torch
from torch import Tensor, nn

import compgen_scl
import compgen_scl.engine as scallopy

RULES = """
type kind(object: usize, kind: String)

rel alarm() = kind(a, "forklift") and kind(b, "worker") and boxes_meet(a, b)
"""
KINDS = ["forklift", "worker", "pallet"]
MOST_OBJECTS = 8
SIDE = 20

torch.manual_seed(0)
LOOKS = torch.randn(len(KINDS), 16)


def simulate(frames: int, objects: int) -> tuple[Tensor, Tensor, Tensor]:
    """Give features (frames, objects, 16), boxes (frames, objects, 4) and alarms (frames,)."""
    kinds = torch.randint(len(KINDS), (frames, objects))
    corners = torch.randint(14 * objects, (frames, objects, 2))
    near = (corners[:, :, None] - corners[:, None]).abs().amax(-1) < SIDE
    alarms = (near & (kinds == 0)[:, :, None] & (kinds == 1)[:, None]).flatten(1).any(1)
    return LOOKS[kinds] + 0.7 * torch.randn(frames, objects, 16), torch.cat([corners, corners + SIDE], -1), alarms


look = nn.Sequential(nn.Linear(16, len(KINDS)), nn.Softmax(-1))
logic = scallopy.Module(
    file=compgen_scl.program_path("boxes.scl"),
    program=RULES,
    provenance="exact",
    non_probabilistic=["box"],
    input_mappings={"kind": scallopy.InputMapping({0: range(MOST_OBJECTS), 1: KINDS}, disjunctive_dim=1)},
    output_relation="alarm",
    output_mapping=(),
)


def alarm(features: Tensor, boxes: Tensor) -> Tensor:
    """Give (frames,): the probability of an alarm."""
    kinds = nn.functional.pad(look(features), (0, 0, 0, MOST_OBJECTS - boxes.shape[1]))
    return logic(kind=kinds, box=[[(number, *box) for number, box in enumerate(frame)] for frame in boxes.tolist()])


optimiser = torch.optim.Adam(look.parameters(), lr=0.05)
for _ in range(80):
    features, boxes, alarms = simulate(frames=32, objects=3)
    loss = nn.functional.binary_cross_entropy(alarm(features, boxes).clamp(max=1), alarms.float())
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

features, boxes, alarms = simulate(frames=200, objects=MOST_OBJECTS)
with torch.no_grad():
    right = (alarm(features, boxes) > 0.5) == alarms
print(f"Right on frames with eight objects: {right.float().mean():.0%} ({alarms.float().mean():.0%} have an alarm)")
