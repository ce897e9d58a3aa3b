"""The game itself: rules, positions, opening books and pictures. It knows no agent and no episode."""
