import pytest
import torch
from lerobot.datasets.factory import resolve_delta_timestamps
from lerobot.datasets.lerobot_dataset import LeRobotDataset, LeRobotDatasetMetadata
from lerobot.policies.factory import make_policy, make_policy_config, make_pre_post_processors

SMALL = {"act": {"dim_model": 32, "dim_feedforward": 64, "n_heads": 2}, "diffusion": {"down_dims": (16, 32)}}


@pytest.mark.parametrize("kind", SMALL)
def test_a_policy_trains_on_our_dataset(outputs, kind):
    torch.manual_seed(0)
    folder = outputs / "g1.lerobot"
    metadata = LeRobotDatasetMetadata("local/g1", root=folder)
    config = make_policy_config(kind, device="cpu", **SMALL[kind])
    policy = make_policy(config, ds_meta=metadata)
    preprocess, _ = make_pre_post_processors(config, dataset_stats=metadata.stats)
    dataset = LeRobotDataset("local/g1", root=folder, delta_timestamps=resolve_delta_timestamps(config, metadata))
    batch = preprocess(next(iter(torch.utils.data.DataLoader(dataset, batch_size=4, shuffle=True))))
    optimizer = torch.optim.Adam(policy.parameters())
    losses = []
    for _ in range(10):
        loss, _ = policy(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]
