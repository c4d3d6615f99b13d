"""Saving a run's weights after each epoch, with all else that it needs to go on.

`weights.safetensors` is written after the first epoch and after the last. In between, `checkpoint.safetensors` holds
only the weights that differ from it, so a frozen encoder is not written again and again.

Each file's header has a checksum of its tensors and of the rest of that header. Files from release 0.1 have none.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from compgen_scl.engine import Module
from compgen_scl.errors import InputError
from compgen_scl.tasks.registry import short_name
from compgen_scl.tasks.task import Task
from compgen_scl.training.run_folder import CHECKPOINT, FORMAT, RESTORE, SETTINGS, SIGNATURE, WEIGHTS, RunFolder, parse

_CHANGED, _ADAM = "weights/", "adam/"


class WeightsMismatch(InputError):
    """A run's weights do not fit the task's networks."""


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, Tensor]
    state: dict[str, Any]
    """What `Task.state` gave."""
    position: str
    """How far training had come, in words."""
    progress: dict[str, Any] | None = None
    """The trainer's own record, if the run can go on from here."""
    adam: dict[int, dict[str, Tensor]] = field(default_factory=dict)
    is_from_0_1: bool = False


class Checkpoints:
    """Reads and writes the two files of weights in a run's folder."""

    def __init__(self, folder: RunFolder, task: str) -> None:
        self._folder, self._task = folder, short_name(task)
        self._digests: dict[str, bytes] | None = None

    def read(self, to_resume: bool = False) -> Checkpoint:
        """Give the latest weights. With `to_resume`, `write` then leaves the first weights in place."""
        header, weights = self._read(WEIGHTS)
        is_from_0_1 = "checksum" not in header
        if self._folder.is_finished() or not (self._folder.path / CHECKPOINT).exists():
            return Checkpoint(weights, header["state"], str(header.get("position")), is_from_0_1=is_from_0_1)
        if to_resume:
            self._digests = {name: _digest(tensor) for name, tensor in weights.items()}
        header, tensors = self._read(CHECKPOINT)
        adam: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            if key.startswith(_ADAM):
                _, parameter, name = key.split("/")
                adam.setdefault(int(parameter), {})[name] = tensor
            else:
                weights[key.removeprefix(_CHANGED)] = tensor
        position = str(header.get("position"))
        return Checkpoint(weights, header["state"], position, header.get("progress"), adam, is_from_0_1)

    def load(self, task: Task[Any], checkpoint: Checkpoint) -> None:
        # A weight may have a second name that the run did not save it under, as a program's learnable tag does.
        wanted, saved = task.saved_weights(), checkpoint.weights.keys()
        loaded = {wanted[name].data_ptr() for name in saved & wanted.keys()}
        if checkpoint.is_from_0_1:
            # Then a loaded program was no torch module, so its own parameters were neither trained nor saved.
            programs = [module for module in task.model.modules() if isinstance(module, Module)]
            for parameter in (parameter for program in programs for parameter in program.parameters()):
                if parameter.data_ptr() not in loaded:
                    loaded.add(parameter.requires_grad_(False).data_ptr())
        if saved <= wanted.keys() and all(weight.data_ptr() in loaded for weight in wanted.values()):
            with suppress(RuntimeError):
                task.model.load_state_dict(checkpoint.weights, strict=False)
                return
        raise WeightsMismatch(
            f"{self._folder.path / WEIGHTS} does not fit the networks that {SETTINGS} describes; "
            "use the two files of one run, unedited, and the task that it was trained with"
        )

    def write(self, task: Task[Any], position: str, progress: dict[str, Any], optimiser: torch.optim.Adam) -> None:
        weights = task.saved_weights()
        digests = {name: _digest(tensor) for name, tensor in weights.items()}
        if self._digests is None:
            self.write_weights(task, position)
            self._digests = digests
        tensors = {_CHANGED + name: weights[name] for name in weights if digests[name] != self._digests.get(name)}
        for parameter, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{_ADAM}{parameter}/{name}": tensor for name, tensor in moments.items()}
        self._write(CHECKPOINT, tensors, {"position": position, "state": task.state(), "progress": progress})

    def write_weights(self, task: Task[Any], position: str) -> None:
        self._write(WEIGHTS, task.saved_weights(), {"position": position, "state": task.state()})

    def _write(self, file: str, tensors: Mapping[str, Tensor], header: dict[str, Any]) -> None:
        # safetensors refuses tensors that share memory, as tied weights do.
        copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
        # All else goes in the same file's header, so that it can never be from another epoch than the tensors.
        header = json.loads(json.dumps({"format": FORMAT, "task": self._task, **header}))  # As a reader will see it.
        metadata = {SIGNATURE: json.dumps(header | {"checksum": _checksum(header, copies)})}
        self._folder.write(file, save(copies, metadata=metadata))

    def _read(self, name: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
        file = self._folder.part(name)
        try:
            with safe_open(file, framework="pt") as saved:
                header = parse((saved.metadata() or {}).get(SIGNATURE, "{}"), file)
                # A copy, since the file is mapped into memory and is about to be replaced.
                tensors = {key: saved.get_tensor(key).clone() for key in saved.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise InputError(f"{file} is damaged ({error}); {RESTORE}") from None
        if "checksum" in header and header["checksum"] != _checksum(header, tensors):
            raise InputError(f"{file} is damaged (its content does not match its checksum); {RESTORE}")
        if header.get("task") != self._task or not isinstance(header.get("state"), dict):
            raise InputError(f"{file} does not hold the weights of a {self._task} run; {RESTORE}")
        return header, tensors


def _checksum(header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    contents = [[name, str(tensor.dtype), tensor.shape, _digest(tensor).hex()] for name, tensor in tensors.items()]
    header = {key: value for key, value in header.items() if key != "checksum"}
    return hashlib.sha256(json.dumps([header, sorted(contents)]).encode()).hexdigest()


def _digest(tensor: Tensor) -> bytes:
    return hashlib.sha256(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data).digest()
