"""The state, dialogs and wording that several tabs use."""
