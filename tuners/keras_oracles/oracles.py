"""The Oracles. Pass one to a stock ``keras_tuner.Tuner`` with your own hypermodel."""

from typing import Any

from keras_oracles.base import SearchOracle
from keras_oracles.searches.base import Problem, Search
from keras_oracles.searches.mrfo import AMRFO, MRFO
from keras_oracles.searches.poss import POSS
from keras_oracles.searches.sracos import SRACOS, EmbeddedSRACOS
from keras_oracles.searches.wsa import SOAE, WSA


class MRFOOracle(SearchOracle):
    make_search = MRFO


class AMRFOOracle(SearchOracle):
    make_search = AMRFO


class WSAOracle(SearchOracle):
    make_search = WSA


class SOAEOracle(SearchOracle):
    make_search = SOAE


class SRACOSOracle(SearchOracle):
    @staticmethod
    def make_search(problem: Problem, embedding: bool = False, **options: Any) -> Search:
        return (EmbeddedSRACOS if embedding else SRACOS)(problem, **options)


class POSSOracle(SearchOracle):
    make_search = POSS


ORACLES: dict[str, type[SearchOracle]] = {
    "mrfo": MRFOOracle,
    "amrfo": AMRFOOracle,
    "wsa": WSAOracle,
    "soae": SOAEOracle,
    "sracos": SRACOSOracle,
    "poss": POSSOracle,
}
