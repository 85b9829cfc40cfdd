from .graphs import GraphBuilder as GraphBuilder
from .trainer import Batch as Batch
from .trainer import TableTrainer as TableTrainer
