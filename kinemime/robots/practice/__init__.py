"""What a robot learns by doing: the loads that it holds, the torque that its model lacks, and whole movements."""
