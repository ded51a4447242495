"""How stiff and how viscous a person's arm is over a movement, after Deng, Bu and Yanou (2010)."""
