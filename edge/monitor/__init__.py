"""What a signal says about a bearing: logic with no I/O."""
