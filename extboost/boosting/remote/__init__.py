"""The scan on a cluster: the driver sends each plan, and the workers send back its sums."""
