"""The models that a front serves: which version answers a request, and on which workers."""

from collections.abc import Sequence

from fieldmark.common.errors import UnknownModel, chosen_models
from fieldmark.engine.folders import base_name
from fieldmark.engine.workload import Workload
from fieldmark.serving.codecs.request import ParsedRequest
from fieldmark.serving.core.state import GenerationState
from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.scheduler.scheduler import Route, Scheduler
from fieldmark.serving.scheduler.shared_counts import SharedCounts
from fieldmark.serving.workers.dispatch import Dispatcher
from fieldmark_client.v1.classifier_pb2 import ModelInfo

Choice = tuple[tuple[str, str], ...]  # Each name to answer under, and the model that answers.


class ServedModels:
    infos: dict[str, ModelInfo]

    def __init__(self, processes: int, counts: SharedCounts, scheduler: Scheduler) -> None:
        self.dispatchers: dict[int, Dispatcher] = {}  # By generation.
        self._loads = [counts.new() for _ in range(processes)]
        self._home, self._scheduler = counts.row, scheduler

    def workload(self, request: ParsedRequest) -> Workload:
        if not (self._costs or request.explain):
            return self._usual_workload
        costs = (cost for _, own in self._choose(request) for cost in self._costs.get(own, ()))
        return self._usual_workload._replace(graphs=tuple(costs), explains=request.explain)

    def route(self, request: ParsedRequest) -> Route:
        """Check the request's models, and choose the workers that hold those very versions."""
        options = self._choose(request), request.omit_branches, request.explain, request.form
        return Route(self._latest.run, options)

    def find(self, name: str, version: str | None) -> ModelInfo:
        """The model, or else its NAME@TAG that has this `version` or tag."""
        if version is None or not (served := self.versions(name)):
            return self.infos[self._named([name])[0]]
        for info in served:
            if version == info.version or info.name == f"{base_name(name)}@{version}":
                return info
        others = ", ".join(f"{info.version!r} as {info.name}" for info in served)
        reason = f"the request needs version {version[:80]!r} of {name}"
        raise RequestRefused("other_version", f"{reason}, and this server has {others}")

    def versions(self, name: str) -> list[ModelInfo]:
        """The model of that name, if it is served, and then its other versions."""
        return [self.infos[own] for own in sorted(self.infos) if name in (own, base_name(own))]

    def update(self, generations: Sequence[GenerationState]) -> None:
        """Switch to the latest generation, and let an old one go once its requests are answered."""
        if (latest := generations[-1]).number not in self.dispatchers:
            isolated, *shared = latest.doors
            self._latest = Dispatcher(isolated, shared, self._loads, self._home)
            self.dispatchers[latest.number] = self._latest
            self.infos = {model.info.name: model.info for model in latest.models}
            self._costs = {model.info.name: model.costs for model in latest.models if model.costs}
            self._usual_choice: Choice = tuple((name, name) for name in self._named([]))
            self._usual_workload = Workload(latest.device)
        for generation in generations:
            if dispatcher := self.dispatchers.get(generation.number):
                dispatcher.set_up(generation.up)
        for number, dispatcher in list(self.dispatchers.items()):
            if number != latest.number and not self._scheduler.is_routing_to(dispatcher.run):
                self.dispatchers.pop(number).close()

    def _choose(self, request: ParsedRequest) -> Choice:
        if not (request.models or request.model_versions):
            return self._usual_choice
        pins = request.model_versions
        pinned = {name: self.find(name, pins[name]).name for name in pins}
        if not request.models:
            return tuple(sorted((dict(self._usual_choice) | pinned).items()))
        names = sorted(set(request.models))
        return tuple((name, pinned.get(name) or self._named([name])[0]) for name in names)

    def _named(self, names: Sequence[str]) -> list[str]:
        try:
            return chosen_models(names, self.infos)
        except UnknownModel as error:
            raise RequestRefused("unknown_model", str(error)) from None
