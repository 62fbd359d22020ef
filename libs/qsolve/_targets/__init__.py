"""What circuits run on: simulators, recorded devices and IBM's."""
