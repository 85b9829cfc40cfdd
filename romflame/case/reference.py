from romflame.settings import Settings


class Reference(Settings):
    pass
