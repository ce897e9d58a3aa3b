"""The game itself: rules, positions, opening books and pictures. Agents and episodes are handled elsewhere."""
