"""MSCap (Guo et al. 2019): its four networks, its losses and its phases."""
