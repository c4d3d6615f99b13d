"""The accumulator in a project of its own: follow a tank's level from the sounds of its pipes.

A meter says how much water moved, but not which way. A network learns to hear that from the final level alone.
It trains on days with two events, and is tested on days with eight.
"""

import torch
from torch import Tensor, nn

import compgen_scl
import compgen_scl.engine as scallopy

RULES = """
type opening_level(litres: i64), meter(event: usize, litres: i64), sound(event: usize, kind: String)

rel steps(n + 1) = n := count(t: meter(t, _))
rel step(0, HOLDS, x) = opening_level(x)
rel step(t + 1, INCREASE, x) = meter(t, x) and sound(t, "filling")
rel step(t + 1, DECREASE, x) = meter(t, x) and sound(t, "draining")
rel step(t + 1, UNRELATED, x) = meter(t, x) and sound(t, "neighbour")
"""
SOUNDS = ["filling", "draining", "neighbour"]
MOST_EVENTS = 8
OPENING_LEVEL = 40
LEVELS = range(2 * OPENING_LEVEL + 1)

torch.manual_seed(0)
SPECTRA = torch.randn(len(SOUNDS), 16)


def simulate(days: int, events: int) -> tuple[Tensor, Tensor, Tensor]:
    """Give recordings (days, events, 16), litres (days, events) and final levels (days,)."""
    sounds = torch.randint(len(SOUNDS), (days, events))
    litres = torch.randint(1, 6, (days, events))
    levels = OPENING_LEVEL + (torch.tensor([1, -1, 0])[sounds] * litres).sum(1)
    return SPECTRA[sounds] + 0.7 * torch.randn(days, events, 16), litres, levels


listen = nn.Sequential(nn.Linear(16, len(SOUNDS)), nn.Softmax(-1))
logic = scallopy.Module(
    file=compgen_scl.program_path("accumulator.scl"),
    program=RULES,
    facts={"opening_level": [(OPENING_LEVEL,)]},
    non_probabilistic=["opening_level", "meter"],
    input_mappings={"sound": scallopy.InputMapping({0: range(MOST_EVENTS), 1: SOUNDS}, disjunctive_dim=1)},
    output_relation="end",
    output_mapping=LEVELS,
)


def final_level(recordings: Tensor, litres: Tensor) -> Tensor:
    """Give (days, levels): the probability of each."""
    sounds = nn.functional.pad(listen(recordings), (0, 0, 0, MOST_EVENTS - litres.shape[1]))
    return logic(sound=sounds, meter=[list(enumerate(day)) for day in litres.tolist()])


optimiser = torch.optim.Adam(listen.parameters(), lr=0.05)
for _ in range(60):
    recordings, litres, levels = simulate(days=32, events=2)
    loss = nn.functional.nll_loss((final_level(recordings, litres) + 1e-9).log(), levels)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

recordings, litres, levels = simulate(days=100, events=MOST_EVENTS)
with torch.no_grad():
    right = final_level(recordings, litres).argmax(1) == levels
print(f"Right on days with eight events: {right.float().mean():.0%}")
