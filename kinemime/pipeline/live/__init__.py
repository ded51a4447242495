"""Running in real time: perception in this process, control in another."""
