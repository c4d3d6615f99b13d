"""Find the mislabelled examples of a training set, by asking what the network would have had to see.

A network learns to read noisy patterns from the sums of three of them, and a tenth of those sums are wrong. For each
example, the likeliest world in which its label holds is the least surprising reading that would explain the label.
Where even that world is far less likely than the network's own reading, the label is suspect.
"""

import torch
from torch import nn

from compgen_scl.engine import InputMapping, Module

PROGRAM = """
type digit(place: i32, value: i32)
rel total(a + b + c) = digit(0, a) and digit(1, b) and digit(2, c)
"""
EXAMPLES, MISLABELLED = 1000, 100

torch.manual_seed(0)
digits = torch.randint(10, (EXAMPLES, 3))
patterns = torch.randn(10, 32)[digits] + 0.8 * torch.randn(EXAMPLES, 3, 32)
labels = digits.sum(1)
labels[:MISLABELLED] = (labels[:MISLABELLED] + torch.randint(1, 28, (MISLABELLED,))) % 28

network = nn.Sequential(nn.Linear(32, 10), nn.Softmax(-1))
logic = Module(
    program=PROGRAM,
    input_mappings={"digit": InputMapping({0: range(3), 1: range(10)}, disjunctive_dim=1)},
    output_mappings={"total": range(28)},
)

optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
for _ in range(20):
    for batch in torch.randperm(EXAMPLES).split(50):
        totals = logic(digit=network(patterns[batch]))
        # The floor keeps a wrong label from pulling the network without limit.
        loss = -(totals[range(len(batch)), labels[batch]] + 0.003).log().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

with torch.no_grad():
    beliefs = network(patterns)
readings = logic.likeliest_worlds({}, digit=beliefs)
explanations = logic.likeliest_worlds([f"total({label})" for label in labels.tolist()], digit=beliefs)
surprises = [read.log_probability - needed.log_probability for read, needed in zip(readings, explanations, strict=True)]

suspects = sorted(range(EXAMPLES), key=lambda example: -surprises[example])[:MISLABELLED]
for example in suspects[:3]:
    read, needed = ([value for _, value in worlds[example]["digit"]] for worlds in (readings, explanations))
    print(f"Example {example} reads as {read}, but its label {labels[example]} needs {needed}.")
found = sum(example < MISLABELLED for example in suspects)
print(f"Of the {MISLABELLED} most surprising labels, {found} are among the {MISLABELLED} wrong ones.")
