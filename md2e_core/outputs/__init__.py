"""What a robot acts on: masks and clouds."""
