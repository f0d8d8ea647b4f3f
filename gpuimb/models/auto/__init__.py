"""The model "auto": its features, its learners, and their blend. `docs/auto.md` gives the reasons for each."""
