"""What the replay of a trace measures. The replayer prints each, with its own share left out."""

from heaptrial.model.metric import Metric

REPLAY = "replay"

ALLOCATOR_TIME = Metric.named("allocator_s")
HEAP_PEAK = Metric.named("heap_peak_kib")
IDEAL_PEAK = Metric.named("ideal_peak_kib")
FRAGMENTATION = Metric.named("fragmentation_percent")
