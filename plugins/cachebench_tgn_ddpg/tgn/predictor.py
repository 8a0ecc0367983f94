"""The predictor `tgn`: steps 2.1 to 2.3 of the patent, trained online from the requests that it has been shown."""

import math
from dataclasses import replace

import numpy as np

from cachebench.arrays import Array, pair_keys, split_keys
from cachebench.sorting import picked, positions
from cachebench.stages import Forecast, Observation, Predictor, Setup
from cachebench.toolkit.backhaul import BackhaulLoad
from cachebench.toolkit.history import RunningRatio
from cachebench.toolkit.presence import by_cache, coming_cells
from cachebench_baselines.hazard.arrivals import Arrivals
from cachebench_baselines.hazard.head import Head, requests_between_plans
from cachebench_tgn_ddpg.settings import TgnSettings
from cachebench_tgn_ddpg.tgn.demand import Demand
from cachebench_tgn_ddpg.tgn.item_inputs import ItemInputs
from cachebench_tgn_ddpg.tgn.stream import Stream
from cachebench_tgn_ddpg.walks.forecasting import WalkForecaster

# Congestion shortens the wait between plans by at most this factor.
_MOST_DIVISOR = 32


class Tgn(Predictor):
    settings: TgnSettings
    tunable = ("train", "learning_rate", "head_learning_rate", "min_requests", "batch", "candidates", "steadiness")

    def __init__(self, settings: TgnSettings, setup: Setup) -> None:
        super().__init__(replace(settings, train=settings.train and not setup.frozen), setup)
        setup.torch_device()
        self.min_requests = settings.min_requests
        self._parts: tuple[Arrivals, Stream, Head | None] | None = None
        self._waiting: list[Array] = []
        self._waiting_requests, self._backhaul = 0, BackhaulLoad(setup)
        self._per_slot, self._new_in_cell, self._new_in_vehicle = RunningRatio(), RunningRatio(), RunningRatio()

    def weights(self) -> dict[str, Array]:
        if not self._parts:
            return {}
        _, stream, head = self._parts
        return stream.learner.weights() | (head.weights() if head else {})

    def _build(self, first: Observation) -> tuple[Arrivals, Stream, Head | None]:
        arrivals = Arrivals(self.setup, first)
        stream = Stream(self.settings, self.setup, first, arrivals)
        s = self.settings
        if not s.head:
            return arrivals, stream, None
        walks = WalkForecaster(s, self.setup) if s.walks and s.network else None
        more = ItemInputs(first, self.setup.slot_s) if s.item_inputs else None
        return arrivals, stream, Head(s, self.setup, first, arrivals, walks, more)

    def predict(self, seen: Observation) -> Forecast:
        s = self.settings
        arrivals, stream, head = self._parts = self._parts or self._build(seen)
        moving = s.handover and self.setup.edges > 1
        cell = coming_cells(seen, self.setup) if moving else seen.terminals.cell
        before, new = stream.demand, arrivals.read(seen)
        self._waiting.append(new)
        self._waiting_requests += len(new)
        # The head reacts to each request, so with it the TGN can wait for up to half a batch.
        if not head or self._waiting_requests >= min(s.batch // 2, stream.clock // 8):
            self._step(seen, stream, cell)
        self.min_requests = requests_between_plans(seen, s)
        if head and self.setup.prefetch_budget:
            # Where misses meet congestion, a placer needs a plan while the link is idle, and so requests are few.
            self._backhaul.update(seen)
            divisor = min(self._backhaul.usual_factor.min() ** 2, _MOST_DIVISOR)
            self.min_requests = math.ceil(self.min_requests / divisor)
        forecast = head.forecast(seen, new, cell, stream) if head else self._forecast(seen, stream, before)
        assert stream.demand
        use_time, use_count, correction = stream.demand.decoded[stream.demand.column(forecast.item)].T
        if head:
            return replace(forecast, use_time=use_time, use_count=use_count)
        counted = forecast.requests * correction
        return replace(forecast, requests=counted, popularity=forecast.requests, use_time=use_time, use_count=use_count)

    def _step(self, seen: Observation, stream: Stream, cell: Array) -> None:
        steps = max(1, round(self._waiting_requests / max(self.settings.batch, self.min_requests)))
        *earlier, last = np.array_split(np.concatenate(self._waiting), steps)
        self._waiting, self._waiting_requests = [], 0
        for batch in earlier:
            stream.step(seen, batch, cell, batch["event"]["time_s"][-1], batch["item"][:0])
        stream.step(seen, last, cell, seen.time_s, seen.contents.item)

    def _forecast(self, seen: Observation, stream: Stream, before: Demand | None) -> Forecast:
        """The forecast from the TGN alone, for `head=false`."""
        demand, requests, contents, edges = stream.demand, seen.requests, seen.contents, self.setup.edges
        assert demand
        rate = self._per_slot.update(len(requests), requests.busy_slots(self.setup.slot_s))
        vehicle = seen.terminals.cache[seen.users.terminal[stream.audience.users]]
        held = pair_keys(contents.cache, contents.item)[self.setup.is_vehicle[contents.cache]]
        requested = pair_keys(requests.vehicle, requests.item)[requests.vehicle >= 0]
        keys, shares = demand.by_vehicle(vehicle, self.setup.caches, np.concatenate([held, requested]))

        # `after_request` is estimated from the forecasts of pairs that were just requested: at edge nodes those whose
        # item was not a candidate before, and in vehicles all of them.
        column = demand.column(requests.item)
        new = (column >= 0) & (before.column(requests.item) < 0 if before else True)
        cell = requests.cell[new]
        in_cell = self._new_in_cell.update(demand.by_cell[cell, column[new]].sum(), demand.of_cell[cell].sum())
        in_vehicle = self._new_in_vehicle.update(picked(shares, positions(keys, requested)).sum(), len(requested))
        after_request = by_cache(self.setup, in_cell * demand.of_cell, np.full(len(seen.terminals.cell), in_vehicle))

        vehicle, vehicle_item = split_keys(keys)
        cache = np.concatenate([np.repeat(np.arange(edges), len(demand.item)), vehicle])
        item = np.concatenate([np.tile(demand.item, edges), vehicle_item])
        return Forecast(cache, item, rate * np.concatenate([demand.by_cell.ravel(), shares]), rate * after_request)
