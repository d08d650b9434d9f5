"""Networks give TensorFlow's own answers, attention finds what was planted, and no other runs."""

import tarfile

import numpy as np
import pytest
from scipy.special import softmax

import analysis_helpers as ah
from tests.topics.camera import graphs
from tests.topics.camera.graphs import LEFT, PPO, RIGHT, SAC, frame, peak_is_in, sensor, write

NOISE = np.random.default_rng(0).integers(0, 256, (11, 120, 160), np.uint8)
CAMERA = "main_level/agent/main/online/network_0/FRONT_FACING_CAMERA/FRONT_FACING_CAMERA:0"


@pytest.fixture(scope="module")
def freeze(tf, samples):
    """Gives a real graph's variables these values, and freezes it as the simulator does."""
    with tarfile.open(samples / "more" / "converged.tar.gz") as archive:
        data = archive.extractfile("model/31_Step-170469.ckpt.meta").read()
    v1 = tf.compat.v1
    real = v1.graph_util.extract_sub_graph(v1.MetaGraphDef.FromString(data).graph_def, [PPO])

    def freeze(path, value_of):
        options = v1.ConfigProto(allow_soft_placement=True)  # It asks for a GPU.
        with tf.Graph().as_default() as graph, v1.Session(config=options) as session:
            tf.import_graph_def(real, name="")
            variables = [op.outputs[0] for op in graph.get_operations() if op.type == "VariableV2"]
            values = {each: v1.placeholder(tf.float32) for each in variables}
            session.run(
                [v1.assign(each, value).op for each, value in values.items()],
                {values[each]: value_of(each.name, tuple(each.shape)) for each in variables},
            )
            frozen = v1.graph_util.convert_variables_to_constants(session, real, [PPO])
            path.write_bytes(frozen.SerializeToString())
            return session.run(f"{PPO}:0", {CAMERA: NOISE[..., None]})

    return freeze


def test_the_real_graph_gives_tensorflows_own_probabilities(freeze, tmp_path):
    random = np.random.default_rng(1)

    def seeded(_name, shape):
        spread = 2 / np.sqrt(np.prod(shape[:-1])) if len(shape) > 1 else 0.1
        return random.normal(0, spread, shape)

    expected = freeze(tmp_path / "model.pb", seeded)
    assert expected.std(axis=0).max() > 0.01  # The frames matter.
    found = ah.action_probabilities(tmp_path / "model.pb", NOISE)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


def test_attention_finds_each_actions_own_patch_in_the_real_graph(freeze, tmp_path):
    def planted(name, shape):
        value = np.zeros(shape)
        if len(shape) == 4:
            value[..., 0] = 1 / np.prod(shape[:2])
        elif "Dense_0/kernel" in name:  # Cell (r, c) is centred on pixel 17.5 + 8 * (r, c).
            value.reshape(11, 16, 64, -1)[[1, 9], [1, 14], 0, [0, 1]] = 1
        elif "policy_fc/kernel" in name:
            value[0, 0], value[1, 7] = 10, 500  # So sure of 7 that its probability is exactly 1.
        return value  # The rescaler too is 0, which would stop every gradient.

    freeze(tmp_path / "model.pb", planted)
    model = ah.load_camera_model(tmp_path / "model.pb")
    for action, centre in (0, (25.5, 25.5)), (7, (89.5, 129.5)), (None, (89.5, 129.5)):
        attention = ah.attention_map(model, NOISE[0], action)
        peak = np.unravel_index(attention.argmax(), attention.shape)
        assert peak == pytest.approx(centre, abs=1)


def test_attention_explains_the_chosen_action_and_by_default_the_likeliest(tf, tmp_path):
    model = ah.load_camera_model(write(tf, tmp_path / "model.pb"))
    picture = frame(200, 250) | 4
    picture[50:70, 70:90] = 255  # The brightest thing, which the model ignores.
    for action, patch, other in (0, LEFT, RIGHT), (2, RIGHT, LEFT), (None, RIGHT, LEFT):
        attention = ah.attention_map(model, picture, action)
        assert peak_is_in(attention, patch)
        assert not attention[other].any() and not attention[50:70, 70:90].any()
    assert not ah.attention_map(model, picture, 1).any()
    with pytest.raises(ah.PitwallError, match=r"No action 3 .* 0-2"):
        ah.attention_map(model, picture, 3)


@pytest.mark.parametrize(
    ("name", "steering", "speed"),
    [
        (PPO, [-15, 30], [2.25, 1.25]),
        (SAC, 30 * np.tanh([-0.5, 1.5]), 2 + np.tanh([0.25, -0.75])),
    ],
)
def test_continuous_means_are_in_the_cars_units(tf, tmp_path, name, steering, speed):
    path = write(tf, tmp_path / "model.pb", lambda tf: graphs.continuous(tf, name), graphs.RANGES)
    table = ah.action_probabilities(path, [frame(), frame(255, 255)])
    assert list(table) == ["steering", "speed"]
    np.testing.assert_allclose(table.T, [steering, speed], atol=1e-4)
    assert peak_is_in(ah.attention_map(path, frame(255, 255)), LEFT)
    assert peak_is_in(ah.attention_map(path, frame(255, 255), "speed"), RIGHT)


@pytest.mark.parametrize(
    ("lidar", "size", "clear"),
    [("LIDAR", 64, 1), ("SECTOR_LIDAR", 8, 0), ("DISCRETIZED_SECTOR_LIDAR", 24, 0)],
)
def test_a_lidar_sees_nothing_and_a_stereo_pair_shares_a_picture(tf, tmp_path, lidar, size, clear):
    def build(tf):
        seen = graphs.patches(tf, sensor(tf, "STEREO_CAMERAS", (120, 160, 2)))
        both = tf.concat([seen, sensor(tf, lidar, [size])], -1)
        graphs.discrete(
            tf,
            features=tf.matmul(both, np.eye(2 + size, 2, dtype="f") + np.eye(2 + size, 2, -2, "f")),
        )

    model = ah.load_camera_model(write(tf, tmp_path / "model.pb", build))
    table = ah.action_probabilities(model, [frame(255), np.dstack([frame(255), frame(0, 255)])])
    logits = [[4 + 4 * clear, 1, 4 * clear], [4 * clear, 1, 4 + 4 * clear]]
    np.testing.assert_allclose(table, softmax(logits, axis=1), atol=1e-5)
    assert "lidar" in model.assumptions[0] and "both of its cameras" in model.assumptions[1]


@pytest.mark.parametrize("kind", ["Switch", "If"])
def test_batch_normalisation_and_dropout_take_the_branch_for_driving(tf, tmp_path, kind):
    def build(tf):
        training, camera = tf.constant(False), sensor(tf, "LEFT_CAMERA")

        def normalised(is_training):
            known = {} if is_training else {"mean": [0.0], "variance": [4.0]}
            return lambda: tf.compat.v1.nn.fused_batch_norm(
                camera, [1.0], [0.0], is_training=is_training, **known
            )[0]

        seen = graphs.patches(tf, tf.cond(training, normalised(True), normalised(False)))
        kept = tf.cond(training, lambda: tf.nn.dropout(seen, 0.5), lambda: tf.identity(seen))
        policy = graphs.discrete(tf, features=kept)
        if kind == "If":  # Freezing keeps the functions that training made.
            tf.gradients(policy, camera)
        frozen = tf.compat.v1.graph_util.extract_sub_graph(policy.graph.as_graph_def(), [PPO])
        assert kind in {node.op for node in frozen.node}
        (tmp_path / "model.pb").write_bytes(frozen.SerializeToString())

    if kind == "Switch":
        tf.compat.v1.disable_control_flow_v2()
    try:
        graphs.definition(tf, build)
    finally:
        tf.compat.v1.enable_control_flow_v2()
    table = ah.action_probabilities(tmp_path / "model.pb", frame(255))
    np.testing.assert_allclose(table, [softmax([2, 1, 0])], atol=1e-4)
    assert peak_is_in(ah.attention_map(tmp_path / "model.pb", frame(255)), LEFT)


@pytest.mark.parametrize("where", ["needed", "beside", "function", "unused function"])
def test_a_graph_that_writes_a_file_is_refused_and_writes_nothing(tf, tmp_path, where):
    target = tmp_path / "written"

    def build(tf):
        def write_file():
            with tf.control_dependencies([tf.io.write_file(str(target), "x")]):
                return tf.constant(1.0)

        if where == "unused function":
            tf.function(write_file, autograph=False).get_concrete_function().add_to_graph()
            return graphs.discrete(tf)
        one = (
            tf.cond(tf.constant(True), write_file, lambda: 1.0)
            if where == "function"
            else write_file()
        )
        return graphs.discrete(
            tf, features=graphs.patches(tf, sensor(tf)) * (1.0 if where == "beside" else one)
        )

    with pytest.raises(ah.PitwallError, match=r"model\.pb: Refused: .*WriteFile"):
        ah.action_probabilities(write(tf, tmp_path / "model.pb", build), frame())
    assert not target.exists()


def huge_constant(tf):
    """One number in the file, which stands for 40 GB of them."""
    value = tf.compat.v1.AttrValue(tensor=tf.make_tensor_proto(1.0, shape=[10**5, 10**5]))
    attributes = {"value": value, "dtype": tf.compat.v1.AttrValue(type=value.tensor.dtype)}
    huge = tf.compat.v1.get_default_graph().create_op("Const", [], attrs=attributes).outputs[0]
    graphs.discrete(tf, features=graphs.patches(tf, sensor(tf)) + huge[0, :2])


def huge_product(tf):
    column = tf.reshape(sensor(tf), [-1, 1])
    graphs.discrete(tf, features=(column * tf.reshape(column, [1, -1]))[:8, :2])


def slow_convolution(tf):
    cells = tf.nn.conv2d(sensor(tf), tf.constant(1.0, shape=[120, 160, 1, 64]), 1, "SAME")
    graphs.discrete(tf, features=cells[:, 0, 0, :2])


def random_choice(tf):
    graphs.discrete(tf, features=graphs.patches(tf, sensor(tf)) * tf.random.uniform([2]))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (huge_constant, "far larger"),
        (huge_product, "far larger"),
        (slow_convolution, "far larger"),
        (random_choice, "RandomUniform"),
        (lambda tf: graphs.discrete(tf, np.nan), "no numbers"),
        (lambda tf: tf.constant(1), "no PPO or SAC policy"),
        (lambda tf: tf.identity(sensor(tf), PPO), "neither probabilities"),
        (lambda tf: tf.identity(sensor(tf, shape=(10**5, 10**5, 1)), PPO), "no DeepRacer sensor"),
    ],
)
def test_other_graphs_are_refused_with_the_reason(tf, tmp_path, build, message):
    with pytest.raises(ah.PitwallError, match=rf"model\.pb: .*{message}"):
        ah.action_probabilities(write(tf, tmp_path / "model.pb", build), frame())


def test_a_cut_or_garbled_graph_is_named(tf, tmp_path):
    whole, circular, misfit = (graphs.definition(tf, graphs.discrete) for _ in range(3))
    circular.node[-1].input[0] = PPO
    misfit.node[-2].op = "Relu"  # It has two inputs.
    garbled = [each.SerializeToString() for each in (circular, misfit)]
    for data in whole.SerializeToString()[:-40], *garbled, b"", b"text":
        (tmp_path / "model.pb").write_bytes(data)
        with pytest.raises(ah.PitwallError, match=r"^model\.pb: "):
            ah.action_probabilities(tmp_path / "model.pb", frame())
