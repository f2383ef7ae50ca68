"""What our Auto3DSeg templates run. Each template only names its network."""
