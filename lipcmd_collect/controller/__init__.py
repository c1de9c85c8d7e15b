"""Whatever shows the prompt and sends instructions. The recorder holds all the state."""
