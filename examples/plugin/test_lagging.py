import romflame
from romflame.flame import check_flame


def test_it_keeps_the_contract():
    check_flame(romflame.load_flame({"type": "lagging", "tau": 0.003}))
