"""The three places where a run is planned and measured: here, in a container, or on a cluster."""
