"""Four of Volcano's controllers and the framework that runs them. See docs/volcano.md."""
