"""From pictures to poses: the networks, following one performer, and cleaning."""
