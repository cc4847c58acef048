from dsim.network import Network as Network
