"""Trains a PyTorch model with memstrat.batches, and then runs it with memstrat.map."""

import torch

import memstrat

torch.manual_seed(0)
x = torch.randn(100_000, 64)
y = x @ torch.randn(64, 8)
model = torch.nn.Linear(64, 8).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1.0)

# Each pair is already on the GPU, and the next goes up during the step.
for inputs, targets in memstrat.batches(x, y, batch=1024):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(inputs), targets).backward()
    optimizer.step()

model.eval()
with torch.no_grad():
    predictions = memstrat.map(model, x, batch=8192)

torch.testing.assert_close(predictions, y, rtol=0, atol=0.01)
print(f"verified {len(predictions)} predictions")
