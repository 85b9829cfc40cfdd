from romflame.settings import Settings


class Uncertain(Settings):
    pass
