"""Pausable training: between calls, members can be scored, dropped or checkpointed."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skewtune.errors import InputError
from skewtune.models.engine.batches import StackedRows
from skewtune.models.engine.network_spec import NetworkSpec, TrainingState
from skewtune.models.engine.planning import StackRequirements, plan_stacks, stack_rows
from skewtune.models.engine.training import TrainingConfig, train_networks_in_stacks
from skewtune.models.members import Member
from skewtune.models.network import Network


@dataclass
class StackGroup:
    """The members of one stack, by their index."""

    indices: list[int]
    config: TrainingConfig
    rows: StackedRows


class PausableTraining[Settings, Model](ABC):
    """Trains members, identified by index. No state stays on the device between calls."""

    def __init__(self, members: Sequence[Member[Settings]], device: str = "cpu") -> None:
        self._members, self._device = list(members), device
        requirements = dict(enumerate(map(self._build_requirements, members)))
        self._states = {i: self._initialize(members[i]) for i in requirements}
        self._groups = [
            StackGroup(
                indices,
                requirements[indices[0]].config,
                stack_rows([requirements[index].source for index in indices], device),
            )
            for indices in plan_stacks(requirements, device)
        ]

    def advance(self, share: float = 1.0) -> dict[int, Model]:
        """Train to `share` of each member's length, which may exceed 1, and return the models."""
        models: dict[int, Model] = {}
        for group in self._groups:
            specs = [
                self._build_spec(self._members[index], self._states[index], share)
                for index in group.indices
            ]
            trained = train_networks_in_stacks(specs, group.config, group.rows, self._device)
            self._states.update(zip(group.indices, trained, strict=True))
            members = [self._members[index] for index in group.indices]
            built = self._build_models(
                members, [member_state.to_network() for member_state in trained], group.rows
            )
            models.update(zip(group.indices, built, strict=True))
        return dict(sorted(models.items()))

    def keep(self, members: Collection[int]) -> None:
        """Drop every member whose index is not in `members`."""
        self._states = {i: state for i, state in self._states.items() if i in members}
        for group in self._groups:
            group.indices = [index for index in group.indices if index in members]
        self._groups = [group for group in self._groups if group.indices]

    def state(self) -> dict[int, dict[str, Any]]:
        """Return each member's parameters, Adam moments and step count, as NumPy and plain data."""
        return {
            index: {
                "parts": member_state.parameters,
                "moments": member_state.moments,
                "n_steps": member_state.n_steps,
            }
            for index, member_state in self._states.items()
        }

    def restore(self, state: Mapping[int, Mapping[str, Any]]) -> None:
        """Resume from the `state` of another training, keeping only the members in `state`.

        The networks must have the same shapes. Any other setting may differ.
        """
        restored = {}
        for index, saved in state.items():
            if index not in self._states:
                raise InputError(
                    f"the checkpoint has network {index}, but this training has only "
                    f"{list(self._states)}; restore it with the same folds and configs"
                )
            current = self._states[index]
            expected = [parameter.shape for parameter in current.parameters]
            actual = [parameter.shape for parameter in saved["parts"]]
            if actual != expected:
                raise InputError(
                    f"the checkpoint's layers have the shapes {actual}, but these settings need "
                    f"{expected}; the layers' widths and the scaling cannot change during training"
                )
            if len(saved["moments"][0]) != len(current.moments[0]):
                raise InputError(
                    f"averaging={current.is_averaged} differs from the checkpoint's value; "
                    "it cannot change during training"
                )
            parameters, moments = list(saved["parts"]), list(saved["moments"])
            restored[index] = current.with_parameters(parameters, moments, saved["n_steps"])
        self.keep(restored)
        self._states = restored

    @abstractmethod
    def _build_requirements(self, member: Member[Settings]) -> StackRequirements: ...

    @abstractmethod
    def _initialize(self, member: Member[Settings]) -> TrainingState: ...

    @abstractmethod
    def _build_spec(
        self, member: Member[Settings], state: TrainingState, share: float
    ) -> NetworkSpec: ...

    @abstractmethod
    def _build_models(
        self, members: list[Member[Settings]], networks: list[Network], rows: StackedRows
    ) -> list[Model]:
        """Return the models of one stack's members, given their current networks."""
