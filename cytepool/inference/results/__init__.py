"""What every test returns, and the driver that assembles it from the cell types."""
