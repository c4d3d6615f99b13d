import torch
from torch import nn

from compgen_scl.tasks.wps.clause_reader.networks.recurrence import bilstm_states


def test_packed_lanes_give_the_states_and_gradients_of_one_lstm_at_a_time():
    torch.manual_seed(0)
    pairs = [(nn.LSTM(4, 3).double(), nn.LSTM(4, 3).double()) for _ in range(2)]
    present = (torch.rand(2, 5, 7) < 0.5) | (torch.arange(7) == 2)
    inputs = torch.randn(2, 5, 7, 4, dtype=torch.float64, requires_grad=True)

    packed = bilstm_states(pairs, [words[kept] for words, kept in zip(inputs, present, strict=True)], present)

    plain = torch.zeros_like(packed)
    for network, (forwards, backwards) in enumerate(pairs):
        for clause, kept in enumerate(present[network]):
            words = inputs[network, clause, kept]
            plain[network, clause, kept] = torch.cat([forwards(words)[0], backwards(words.flip(0))[0].flip(0)], 1)
    torch.testing.assert_close(packed, plain)
    leaves = [inputs, *(weight for pair in pairs for lstm in pair for weight in lstm.parameters())]
    torch.testing.assert_close(*(torch.autograd.grad(states.square().sum(), leaves) for states in (packed, plain)))
